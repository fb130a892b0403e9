"""Teaches gdb about goroutines, in live processes and core files. Load it with `source`.

The runtime's structures are known only through the table of runtime/diag/debugger.cpp.

A parked goroutine has no thread, and a core file's registers cannot be written. So to show one, an
unwinder tells gdb that the selected thread's innermost frame was called by the goroutine's, and a
frame filter hides that one frame. Nothing in the process changes.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import gdb  # type: ignore
import gdb.unwinder  # type: ignore

WORD = 8
# Counts as a thread_pin, and can be taken back whatever the program has done with its own.
DEBUGGERS_PIN = 1 << 30
LIBRARY_HEADERS = ("include/weft/", "include/c++/")


def read_bytes(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def read(address: int, size: int = WORD) -> int:
    return int.from_bytes(read_bytes(address, size), "little")


def read_text(address: int) -> str:
    text = gdb.Value(address).cast(gdb.lookup_type("char").pointer())
    return str(text.string("utf-8", "backslashreplace"))


@contextlib.contextmanager
def selection_restored() -> Iterator[None]:
    thread, level = gdb.selected_thread(), gdb.selected_frame().level()
    try:
        yield
    finally:
        thread.switch()
        next(itertools.islice(frames(), level, None)).select()


def frames() -> Iterator[Any]:
    frame = gdb.newest_frame()
    while frame is not None:
        yield frame
        frame = frame.older()


@dataclasses.dataclass
class Goroutine:
    id: int
    name: str
    state: str
    # The registers of one that is parked, and the thread of one that is not. A new one has neither.
    context: int
    thread: Any


class Runtime:
    """The runtime of the selected inferior, as it is now."""

    def __init__(self) -> None:
        if gdb.selected_thread() is None:
            raise gdb.GdbError("There is no process and no core file.")
        try:
            entry = int(gdb.parse_and_eval("&weft_v1_layout"))
        except gdb.error:
            raise gdb.GdbError("This program does not use Weft.") from None
        self.layout: dict[str, int] = {}
        while name := read(entry):
            self.layout[read_text(name)] = read(entry + WORD)
            entry += 2 * WORD
        if not self.layout:
            raise gdb.GdbError("No goroutine has been started yet.")

    def field(self, address: int, name: str, size: int = WORD) -> int:
        return read(address + self.layout[name], size)

    def names_under(self, prefix: str) -> dict[int, str]:
        """The entries of the table whose names begin with the prefix, by value."""
        return {
            value: name.removeprefix(prefix)
            for name, value in self.layout.items()
            if name.startswith(prefix)
        }

    def contains(self, frame: Any) -> bool:
        return bool(self.layout["text.begin"] <= frame.pc() < self.layout["text.end"])

    def selected_thread_state(self) -> int:
        thread_pointer = int(gdb.newest_frame().read_register("fs_base"))
        return (thread_pointer + self.layout["thread"]) % (1 << 8 * WORD)

    def threads(self) -> dict[int, tuple[Any, bool]]:
        """By the address of its goroutine, each thread and whether it is in foreign code."""
        found = {}
        with selection_restored():
            for thread in gdb.selected_inferior().threads():
                thread.switch()
                with contextlib.suppress(gdb.MemoryError):  # It may be just starting or ending.
                    state = self.selected_thread_state()
                    foreign = self.field(state, "thread.mode", 1) in self.names_under("foreign.")
                    found[self.field(state, "thread.running")] = (thread, foreign)
        return found

    def blocks(self) -> Iterator[int]:
        size = self.layout["goroutine.size"]
        span = read(self.layout["spans"])
        while span:
            begin = self.field(span, "span.begin")
            yield from range(begin, begin + self.field(span, "span.carved", 4), size)
            span = self.field(span, "span.older")

    def name_of(self, block: int) -> str:
        local = self.field(block, "goroutine.locals")
        while local and not self.field(local, "local.is_name", 1):
            local = self.field(local, "local.older")
        name = read_text(self.field(local, "local.object")) if local else ""
        return name if name.isprintable() else ascii(name)

    def goroutines(self) -> Iterator[Goroutine]:
        states, threads = self.names_under("state."), self.threads()
        for block in self.blocks():
            state = states.get(self.field(block, "goroutine.state", 1))
            if state is None:
                continue
            if state == "waiting":
                reason = self.field(block, "goroutine.paused_for", 1)
                state += f" ({read_text(read(self.layout['reasons'] + WORD * reason))})"
            context = self.field(block, "goroutine.context")
            thread, foreign = (None, False) if context else threads.get(block, (None, False))
            yield Goroutine(
                self.field(block, "goroutine.id"),
                self.name_of(block),
                "in foreign code" if foreign else state,
                context,
                thread,
            )

    @contextlib.contextmanager
    def entered(self, goroutine: Goroutine) -> Iterator[None]:
        """Gives gdb the goroutine's stack, and selects the program's innermost frame in it."""
        with selection_restored(), contextlib.ExitStack() as cleanup:
            if goroutine.thread is not None:
                goroutine.thread.switch()
            else:
                saved = self.names_under("saved.")
                registers = {name: read(goroutine.context + at) for at, name in saved.items()}
                registers["rsp"] = goroutine.context + self.layout["context.size"]
                cleanup.enter_context(graft.attached(registers))
            self.programs_frame().select()
            yield

    def programs_frame(self) -> Any:
        """The innermost frame that is not the runtime's, a library template's or libc's."""
        outside = []
        for frame in itertools.islice(frames(), graft.hidden_frames, 100):
            if self.contains(frame):
                continue
            source = frame.find_sal().symtab
            path = source.fullname() if source is not None else ""
            in_libc = "/libc.so" in (gdb.solib_name(frame.pc()) or "")
            if not in_libc and not any(part in path for part in LIBRARY_HEADERS):
                return frame
            outside.append(frame)
        return outside[-1] if outside else gdb.newest_frame()


class FrameId:
    def __init__(self, pc: Any) -> None:
        # Below every stack, since gdb expects a caller's frame to be above.
        self.sp = gdb.Value(WORD).cast(pc.type)
        self.pc = pc


class Graft(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """The unwinder and the frame filter that put a parked goroutine's stack under a thread."""

    def __init__(self) -> None:
        super().__init__("weft")
        self.priority = 100
        self.enabled = False
        self.registers: dict[str, int] = {}
        self.hidden_frames = 0

    @contextlib.contextmanager
    def attached(self, registers: dict[str, int]) -> Iterator[None]:
        inlined = itertools.takewhile(lambda frame: frame.type() == gdb.INLINE_FRAME, frames())
        self.hidden_frames = len(list(inlined)) + 1
        self.registers, self.enabled = registers, True
        gdb.invalidate_cached_frames()
        try:
            yield
        finally:
            self.hidden_frames, self.enabled = 0, False
            gdb.invalidate_cached_frames()

    def __call__(self, pending: Any) -> Any:
        if pending.level() != self.hidden_frames - 1:
            return None
        caller = pending.create_unwind_info(FrameId(pending.read_register("pc")))
        for name, value in self.registers.items():
            caller.add_saved_register(name, gdb.Value(value).cast(pending.read_register(name).type))
        return caller

    def filter(self, shown: Iterator[Any]) -> Iterator[Any]:
        return (each for each in shown if each.inferior_frame().level() >= self.hidden_frames)


def describe(frame: Any) -> str:
    place = frame.find_sal()
    line = f" at {place.symtab.filename}:{place.line}" if place.symtab is not None else ""
    return f"{frame.name() or hex(frame.pc())}{line}"


class InfoGoroutines(gdb.Command):  # type: ignore[misc]
    """List the goroutines: identifier, name, state, thread, and place in the program.
    Usage: info goroutines
    A star marks the goroutine of the selected thread."""

    def __init__(self) -> None:
        super().__init__("info goroutines", gdb.COMMAND_STATUS, gdb.COMPLETE_NONE)

    def invoke(self, _argument: str, _from_tty: bool) -> None:
        runtime, selected = Runtime(), gdb.selected_thread()
        for goroutine in sorted(runtime.goroutines(), key=lambda each: each.id):
            place = "not yet begun, or being switched to"
            if goroutine.context or goroutine.thread is not None:
                with runtime.entered(goroutine):
                    place = describe(gdb.selected_frame())
            mark = "*" if goroutine.thread is selected else " "
            name = f" ({goroutine.name})" if goroutine.name else ""
            thread = f" on thread {goroutine.thread.num}" if goroutine.thread is not None else ""
            gdb.write(f"{mark} {goroutine.id}{name} {goroutine.state}{thread}: {place}\n")


class InGoroutine(gdb.Command):  # type: ignore[misc]
    """Run a command on a goroutine's stack, in the program's innermost frame.
    Usage: goroutine ID COMMAND
    For example: goroutine 7 bt, or goroutine 7 info locals. The command must not resume the
    program or call a function in it."""

    def __init__(self) -> None:
        super().__init__("goroutine", gdb.COMMAND_STACK, gdb.COMPLETE_NONE)

    def invoke(self, argument: str, from_tty: bool) -> None:
        words = argument.split(maxsplit=1)
        if len(words) != 2 or not words[0].isdecimal():
            raise gdb.GdbError("Usage: goroutine ID COMMAND")
        runtime, wanted = Runtime(), int(words[0])
        goroutine = next((each for each in runtime.goroutines() if each.id == wanted), None)
        if goroutine is None:
            raise gdb.GdbError(f"There is no goroutine {wanted}.")
        if not goroutine.context and goroutine.thread is None:
            raise gdb.GdbError(f"Goroutine {wanted} has not begun, or is being switched to.")
        with runtime.entered(goroutine):
            try:
                gdb.execute(words[1], from_tty)
            except gdb.error as error:
                raise gdb.GdbError(str(error)) from None


class Follow(gdb.Parameter):  # type: ignore[misc]
    """When on, the goroutine that gdb last stopped in keeps its thread, as in a weft::thread_pin.
    gdb steps threads, so otherwise "next" may lose a goroutine that blocks."""

    set_doc = "Set whether a goroutine keeps its thread while it is being stepped."
    show_doc = "Show whether a goroutine keeps its thread while it is being stepped."

    def __init__(self) -> None:
        super().__init__("follow-goroutine", gdb.COMMAND_RUNNING, gdb.PARAM_BOOLEAN)
        self.value = True
        self.pinned: tuple[Any, int] | None = None
        gdb.events.stop.connect(self.on_stop)

    @staticmethod
    def set_pin(address: int, pin: int) -> None:
        pins = read(address, 4) & ~DEBUGGERS_PIN | pin
        gdb.selected_inferior().write_memory(address, pins.to_bytes(4, "little"))

    def on_stop(self, _event: Any) -> None:
        with contextlib.suppress(gdb.GdbError, gdb.error):  # There may be no runtime.
            runtime = Runtime()
            # In the runtime it may be half-way through changing goroutines.
            if runtime.contains(gdb.newest_frame()):
                return
            if self.pinned is not None and self.pinned[0] in gdb.selected_inferior().threads():
                self.set_pin(self.pinned[1], 0)
            self.pinned = None
            state = runtime.selected_thread_state()
            if self.value and runtime.field(state, "thread.running"):
                self.pinned = (gdb.selected_thread(), state + runtime.layout["thread.pins"])
                self.set_pin(self.pinned[1], DEBUGGERS_PIN)


graft = Graft()
gdb.unwinder.register_unwinder(None, graft, replace=True)
gdb.frame_filters[graft.name] = graft
InfoGoroutines()
InGoroutine()
Follow()
