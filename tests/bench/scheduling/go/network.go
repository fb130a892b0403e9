// The echo workload, and the two endpoints of the HTTP sample that are timed.

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

func echo() (float64, uint64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	start := time.Now()
	total := sumOver(echoConnections, func(uint64) uint64 {
		client, err := net.Dial("tcp", listener.Addr().String())
		check(err)
		defer client.Close()
		server, err := listener.Accept()
		check(err)
		go func() {
			defer server.Close()
			var message [echoSize]byte
			for {
				size, err := server.Read(message[:])
				if err != nil {
					return
				}
				_, err = server.Write(message[:size])
				check(err)
			}
		}()
		var message [echoSize]byte
		var echoed uint64
		for range echoesEach {
			_, err := client.Write(message[:])
			check(err)
			size, err := io.ReadFull(client, message[:])
			check(err)
			echoed += uint64(size)
		}
		return echoed
	})
	return nanosecondsPer(start, echoConnections*echoesEach) / 1000, total
}

func isPrime(number uint32) bool {
	for divisor := uint32(2); uint64(divisor)*uint64(divisor) <= uint64(number); divisor++ {
		if number%divisor == 0 {
			return false
		}
	}
	return true
}

func reply(writer http.ResponseWriter, body any) {
	writer.Header().Set("Content-Type", "application/json")
	// An error here only means that the client has gone.
	_ = json.NewEncoder(writer).Encode(body)
}

func serve(address string) {
	http.HandleFunc("GET /hello", func(writer http.ResponseWriter, _ *http.Request) {
		reply(writer, struct {
			Message string `json:"message"`
		}{"Hello, world"})
	})
	http.HandleFunc("GET /primes/{limit}", func(writer http.ResponseWriter, request *http.Request) {
		limit, _ := strconv.ParseUint(request.PathValue("limit"), 10, 32)
		var count uint64
		for number := uint32(2); number < uint32(limit); number++ {
			count += oneIf(isPrime(number))
		}
		reply(writer, struct {
			Primes uint64 `json:"primes"`
		}{count})
	})
	listener, err := net.Listen("tcp", address)
	check(err)
	fmt.Println("listening on", listener.Addr())
	server := http.Server{ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	check(server.Serve(listener))
}
