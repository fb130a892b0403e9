"""Random C++ types that between them reach every class of the calling convention."""

from dataclasses import dataclass
from random import Random


@dataclass(frozen=True)
class ValueType:
    name: str
    definition: str = ""
    # Whether it can be passed through `...` and read back as the same type.
    variadic: bool = True
    over_aligned: bool = False


BUILT_IN = [
    ValueType("signed char", variadic=False),
    ValueType("unsigned short", variadic=False),
    ValueType("float", variadic=False),
    ValueType("int"),
    ValueType("long"),
    ValueType("double"),
    ValueType("long double"),
    ValueType("__int128"),
    ValueType("floats_4"),
    ValueType("longs_2"),
    ValueType("doubles_4", variadic=False, over_aligned=True),
    ValueType("complex_float"),
    ValueType("complex_long"),
]
ARRAY_ELEMENTS = ["char", "int", "float", "double"]


def random_field(random: Random, name: str) -> str:
    if random.random() < 0.25:
        return f"{random.choice(ARRAY_ELEMENTS)} {name}[{random.choice([2, 3, 9, 40, 300])}];"
    return f"{random.choice(BUILT_IN).name} {name};"


def random_structure(random: Random, name: str) -> ValueType:
    fields = [f"field_{index}" for index in range(random.choice([1, 2, 2, 3, 5]))]
    declarations = [random_field(random, field) for field in fields]
    members = list(declarations)
    # With a copy constructor of its own, a structure is passed by a hidden reference.
    trivial = random.random() < 0.8
    if not trivial:
        members.append(f"{name}() = default;")
        members.append(f"{name}(const {name}& other) {{ memcpy(this, &other, sizeof other); }}")
    fills = " ".join(f"::fill({field}, key += 5);" for field in fields)
    digests = " + 3 * ".join(f"::digest({field})" for field in fields)
    members.append(f"void fill(word key) {{ {fills} }}")
    members.append(f"word digest() const {{ return {digests}; }}")
    alignment = random.choice(["", "", "", "alignas(32) ", "alignas(64) ", "alignas(256) "])
    body = "".join(f"  {member}\n" for member in members)
    has_wide_vector = any("doubles_4" in declaration for declaration in declarations)
    return ValueType(
        name,
        f"struct {alignment}{name} {{\n{body}}};",
        variadic=trivial and not has_wide_vector,
        over_aligned=has_wide_vector or alignment != "",
    )


def random_types(random: Random) -> list[ValueType]:
    return BUILT_IN + [random_structure(random, f"record_{index}") for index in range(6)]
