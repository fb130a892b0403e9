"""Writes a random program: an acyclic graph of calls between managed and foreign functions.

Each function records its arguments and its callees' results in a trail (see support.hpp), and
checks afterwards that its own frame is intact.
"""

from dataclasses import dataclass, field
from random import Random

from value_types import BUILT_IN, ValueType, random_types

MANAGED_FILES = ["managed_a.cpp", "managed_b.cpp"]
FOREIGN_FILE = "foreign.cpp"
HEADER = "program.hpp"
FUNCTIONS = 24
MOST_CALLS_BELOW = 60
FRAME_SIZES = [8, 100, 120, 250, 500, 900, 1100, 4000, 9000, 70_000]


@dataclass(frozen=True)
class Signature:
    result: ValueType
    parameters: list[ValueType]
    variadic: list[ValueType]

    def can_tail_call(self) -> bool:
        """Clang guarantees tail calls only when nothing is copied through memory."""
        in_memory = {"doubles_4", "complex_long"}
        values = [self.result, *self.parameters]
        return not self.variadic and all(v in BUILT_IN and v.name not in in_memory for v in values)

    def is_over_aligned(self) -> bool:
        return any(value.over_aligned for value in [*self.parameters, *self.variadic])


@dataclass
class Function:
    name: str
    file: str
    signature: Signature
    calls_below: int = 1
    # Clang itself misaligns an over-aligned argument that it passes after an alloca. So a function
    # with a dynamic frame passes none, and is kept from merging with its callers and callees.
    dynamic_frame: bool = False
    body: list[str] = field(default_factory=list)

    def declaration(self) -> str:
        signature = self.signature
        parameters = [f"{kind.name} value_{i}" for i, kind in enumerate(signature.parameters)]
        parameters += ["trail* path", "word key"] + (["..."] if signature.variadic else [])
        prefix = "[[gnu::noinline]] " if self.dynamic_frame else ""
        prefix += "inline " if self.file == HEADER else ""
        return f"{prefix}{signature.result.name} {self.name}({', '.join(parameters)})"

    def definition(self) -> str:
        return "\n".join([self.declaration() + " {", *(f"  {line}" for line in self.body), "}\n"])


class Generator:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.types = random_types(random)
        # A function calls only those that are before it in this list.
        self.functions: list[Function] = []
        for index in range(FUNCTIONS):
            self.functions.append(self.function(f"function_{index}"))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def signature(self) -> Signature:
        types = BUILT_IN[:7] if self.chance(0.3) else self.types
        extra = self.random.choice([1, 4, 12]) if self.chance(0.2) else 0
        # Clang itself loses count of the registers if a variadic function names a wide vector.
        usable = [kind for kind in types if kind.variadic or not extra]
        parameters = self.random.choices(usable, k=self.random.choice([0, 1, 3, 6, 10, 20]))
        variadic = self.random.choices(usable, k=extra)
        return Signature(self.random.choice(types), parameters, variadic)

    def call(self, callee: Function) -> str:
        def values(kinds: list[ValueType]) -> list[str]:
            return [f"make<{kind.name}>(key + {self.random.randrange(999)})" for kind in kinds]

        signature = callee.signature
        own_key = f"mix(key, {self.random.randrange(999)})"
        arguments = [*values(signature.parameters), "path", own_key, *values(signature.variadic)]
        target = f"hide({callee.name})" if self.chance(0.3) else callee.name
        return f"{target}({', '.join(arguments)})"

    def call_statement(self, caller: Function, callee: Function) -> str:
        attribute = "[[clang::noinline]] " if caller.dynamic_frame else ""
        statement = f"{attribute}note(path, digest({self.call(callee)}));"
        save = "std::jmp_buf* const outer = path->landing;"
        restore = "path->landing = outer;"
        catch = f"{{ {save} try {{ {statement} }} catch (word thrown) {{ {restore}"
        return self.random.choice(
            [
                statement,
                statement,
                f"{{ const cleanup scope(path); {statement} }}",
                f"{catch} note(path, thrown); }} }}",
                f"{catch} if (thrown % 2 == 0) throw; block(); }} }}",
                f"{{ {save} std::jmp_buf landing; path->landing = &landing;"
                f" if (setjmp(landing) == 0) {statement} else note(path, 'j'); {restore} }}",
            ]
        )

    def pick_callee(self, caller: Function) -> Function | None:
        room = MOST_CALLS_BELOW - caller.calls_below
        candidates = [each for each in self.functions[-10:] if each.calls_below <= room]
        if caller.dynamic_frame:
            candidates = [each for each in candidates if not each.signature.is_over_aligned()]
        if not candidates:
            return None
        callee = self.random.choice(candidates)
        caller.calls_below += callee.calls_below
        return callee

    def memory(self) -> list[tuple[str, str, str]]:
        """Blocks of stack memory, each as a declaration, a name and a size."""
        fixed = str(self.random.choice(FRAME_SIZES))
        dynamic = f"(key % {self.random.choice(FRAME_SIZES)} + 1)"
        alignment = self.random.choice([1, 1, 16, 64, 1024])
        choices = [
            (0.6, (f"alignas({alignment}) char frame[{fixed}];", "frame", fixed)),
            (0.2, (f"void* const allocated = alloca({dynamic});", "allocated", dynamic)),
            (0.15, (f"char variable[{dynamic}];", "variable", dynamic)),
        ]
        return [block for probability, block in choices if self.chance(probability)]

    def events(self) -> list[str]:
        choices = [
            (0.2, "if (key % 7 == 0) throw key;"),
            (0.25, "if (key % 5 == 0 && path->landing) std::longjmp(*path->landing, 1);"),
            (0.1, "if (key % 8 == 0) block();"),
            (0.2, "for (word turn = 0; turn < key % 3000; ++turn) note(path, turn);"),
        ]
        return [event for probability, event in choices if self.chance(probability)]

    def function(self, name: str) -> Function:
        file = self.random.choice(
            [*MANAGED_FILES, *MANAGED_FILES, FOREIGN_FILE, FOREIGN_FILE, HEADER]
        )
        function = Function(name, file, self.signature())
        if self.chance(0.25) and (callee := self.pick_callee(function)):
            self.write_tail_call(function, callee)
        else:
            self.write_body(function)
        return function

    def write_tail_call(self, function: Function, callee: Function) -> None:
        """With its own signature a function may still end in a tail call, if the optimiser can."""
        guaranteed = callee.signature.can_tail_call()
        own = callee.signature if guaranteed else function.signature
        function.signature = Signature(callee.signature.result, own.parameters, [])
        attribute = "[[clang::musttail]] " if guaranteed else ""
        function.body = [
            *note_parameters(function),
            f"{attribute}return {self.call(callee)};",
        ]

    def write_body(self, function: Function) -> None:
        signature = function.signature
        memory = self.memory()
        function.dynamic_frame = any(name != "frame" for _, name, _ in memory)
        steps = self.events()
        for _ in range(self.random.choice([0, 1, 2, 2, 3])):
            if callee := self.pick_callee(function):
                steps.append(self.call_statement(function, callee))
        # Arguments are read between the calls, so they must survive them.
        steps += note_parameters(function)
        if signature.variadic:
            reads = [f"note(path, digest(va_arg(rest, {k.name})));" for k in signature.variadic]
            steps.append(f"std::va_list rest; va_start(rest, key); {' '.join(reads)} va_end(rest);")
        self.random.shuffle(steps)
        function.body = [
            *(f"{declaration} paint({name}, {size}, key);" for declaration, name, size in memory),
            *steps,
            *(f"require_paint({name}, {size}, key);" for _, name, size in memory),
            f"return make<{signature.result.name}>(path->hash);",
        ]

    def files(self) -> dict[str, str]:
        header = ['#pragma once\n#include "support.hpp"']
        header += [kind.definition for kind in self.types if kind.definition]
        header += [f"{function.declaration()};" for function in self.functions]
        parts = {name: [f'#include "{HEADER}"'] for name in [*MANAGED_FILES, FOREIGN_FILE]}
        parts[HEADER] = header
        for function in self.functions:
            parts[function.file].append(function.definition())
        for function in self.functions[-5:]:
            root = f"note(path, digest({self.call(function)}));"
            parts[MANAGED_FILES[0]].append(
                f"static void call_{function.name}(trail* path, word key) {{ {root} }}"
            )
        calls = " ".join(
            f"explore(seed, report, call_{each.name});" for each in self.functions[-5:]
        )
        parts[MANAGED_FILES[0]].append(f"void workload(int seed, FILE* report) {{ {calls} }}")
        return {name: "\n".join(lines) + "\n" for name, lines in parts.items()}


def note_parameters(function: Function) -> list[str]:
    count = len(function.signature.parameters)
    return [f"note(path, digest(value_{index}));" for index in range(count)]
