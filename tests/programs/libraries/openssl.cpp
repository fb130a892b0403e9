// OpenSSL: hand-written assembly, its own locks, and an error queue that belongs to the OS thread.
//
// RUN: %compare(16, -lcrypto)

#include <openssl/err.h>
#include <openssl/evp.h>

#include "workload.h"

namespace {

void print_bytes(FILE* report, const unsigned char* data, std::size_t size) {
  for (std::size_t index = 0; index < size; ++index) fprintf(report, "%02x", data[index]);
  fputc('\n', report);
}

void encrypt(const unsigned char* key, FILE* report) {
  unsigned char text[4096] = {};
  int size = 0;
  EVP_CIPHER_CTX* cipher = EVP_CIPHER_CTX_new();
  REQUIRE(EVP_EncryptInit(cipher, EVP_aes_256_gcm(), key, key) == 1);
  for (int round = 0; round < 10; ++round) {
    REQUIRE(EVP_EncryptUpdate(cipher, text, &size, text, sizeof text) == 1);
    block();
  }
  REQUIRE(EVP_EncryptFinal(cipher, text, &size) == 1);
  REQUIRE(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, 16, text) == 1);
  EVP_CIPHER_CTX_free(cipher);
  print_bytes(report, text, 16);
}

void sign(const unsigned char* key, FILE* report) {
  unsigned char signature[64];
  std::size_t size = sizeof signature;
  EVP_PKEY* signer = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, key, 32);
  EVP_MD_CTX* context = EVP_MD_CTX_new();
  REQUIRE(EVP_DigestSignInit(context, nullptr, nullptr, nullptr, signer) == 1);
  REQUIRE(EVP_DigestSign(context, signature, &size, key, 32) == 1);
  EVP_MD_CTX_free(context);
  EVP_PKEY_free(signer);
  print_bytes(report, signature, size);
}

// Preemption between a failure and the look at its error must not mix goroutines' errors.
void report_error(int seed, FILE* report) {
  ERR_clear_error();
  ERR_raise(ERR_LIB_USER, seed + 1);
  spin_until_tick();
  fprintf(report, "%d", ERR_GET_REASON(ERR_get_error()));
  fprintf(report, " %lu\n", ERR_get_error());
}

}  // namespace

void workload(int seed, FILE* report) {
  unsigned char key[32];
  const auto salt = static_cast<unsigned char>(seed);
  REQUIRE(PKCS5_PBKDF2_HMAC("password", -1, &salt, 1, 200, EVP_sha256(), sizeof key, key) == 1);
  print_bytes(report, key, sizeof key);
  encrypt(key, report);
  sign(key, report);
  report_error(seed, report);
}
