"""Translates the PTX that NVRTC makes into C, so that the double of CUDA's driver can run it.

Each register is a uint64_t that holds bits, and each instruction a statement, written from the PTX ISA. An instruction
that is not here is an error. ptx_on_cpu.h has the functions that the statements call.
"""

import re

INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "and": "&", "or": "|", "xor": "^"}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
FLOAT_FUNCTIONS = {
    "abs": "fabsf",
    "sqrt": "sqrtf",
    "ex2": "exp2f",
    "neg": "-",
    "rcp": "1 / ",
    "min": "fminf",
    "max": "fmaxf",
}
ROUNDINGS = {"rni": "rintf", "rzi": "truncf", "rmi": "floorf", "rpi": "ceilf", "sat": "saturate"}
MMA_FORMATS = {"f16": "float16", "bf16": "bfloat16", "tf32": "float32", "u8": "uint8"}


def width(kind):
    return 1 if kind == "pred" else int(kind.lstrip("bsuf"))


def c_type(kind):
    return f"{'' if kind[0] == 's' else 'u'}int{max(width(kind), 8)}_t"


def bits(operand):
    special = {"%tid.x": "threadIdx.x", "%ctaid.x": "blockIdx.x", "tn_shared": "0"}
    if operand.startswith(("0f", "0d")):
        return f"0x{operand[2:]}"
    return special.get(operand) or (
        f"{operand}ULL" if operand[-1].isdigit() and operand[0] in "-0123456789" else operand.lstrip("%")
    )


def read(operand, kind):
    if kind == "pred":
        return f"({bits(operand)} != 0)"
    if kind[0] == "f":
        return f"from_{kind}({bits(operand)})"
    return f"({c_type(kind)}){bits(operand)}"


def write(register, kind, value):
    if kind[0] == "f":
        return f"{bits(register)} = to_{kind}({value});"
    return f"{bits(register)} = (uint64_t)({c_type(kind)})({value});"


def members(operand):
    return operand.strip("{}").replace(" ", "").split(",")


def address(operand, space, size):
    base, _, offset = operand.strip("[]").partition("+")
    place = f"{bits(base)} + {offset or 0}"
    return f"double_shared((uint32_t)({place}), {size})" if space == "shared" else f"global({place}, {size})"


def access(name, modifiers, operands):
    """ld and st, of one element or a vector."""
    space, kind = modifiers[0], modifiers[-1].replace("f", "b")
    registers, place = operands if name == "ld" else reversed(operands)
    if space == "param":
        return write(registers, kind, place.strip("[]"))
    moves = (
        write(register, kind, f"at[{i}]") if name == "ld" else f"at[{i}] = {read(register, kind)};"
        for i, register in enumerate(members(registers))
        if register != "_"
    )
    size = len(members(registers)) * width(kind) // 8
    return f"{{ {c_type(kind)} *at = {address(place, space, size)}; {' '.join(moves)} }}"


def move(kind, to, source):
    """It also packs a vector into a register, and unpacks one."""
    part = width(kind) // max(len(members(to)), len(members(source)))
    if len(members(to)) > 1:
        return " ".join(
            write(each, f"b{part}", f"{read(source, kind)} >> {i * part}")
            for i, each in enumerate(members(to))
            if each != "_"
        )
    if len(members(source)) > 1:
        return write(
            to,
            kind,
            " | ".join(f"(uint64_t){read(each, f'b{part}')} << {i * part}" for i, each in enumerate(members(source))),
        )
    return f"{bits(to)} = {bits(source)};"


def convert(modifiers, to, source, low=None):
    *flags, kind, source_kind = modifiers
    if low:
        return write(to, "b32", f"tn_pair_{MMA_FORMATS[kind[:-2]]}({read(low, 'f32')}, {read(source, 'f32')})")
    value = read(source, source_kind)
    for flag in set(flags) - {"rn"}:
        value = f"{ROUNDINGS[flag]}({value})"
    return write(to, kind, value)


def compare(test, kind, a, b):
    a, b = read(a, kind), read(b, kind)
    if kind[0] != "f":
        return f"{a} {COMPARISONS[test]} {b}"
    if test in ("nan", "num"):
        return f"{'!' if test == 'num' else ''}isunordered({a}, {b})"
    return f"isunordered({a}, {b}) ? {int(test.endswith('u'))} : {a} {COMPARISONS[test[:2]]} {b}"


def float_value(name, modifiers, values):
    if name == "fma":
        return f"{ {'rn': 'fmaf', 'rm': 'fma_downward'}[modifiers[0]] }({', '.join(values)})"
    value = f" {INFIX[name]} ".join(values) if name in INFIX else f"{FLOAT_FUNCTIONS[name]}({', '.join(values)})"
    return f"flush({value})" if "ftz" in modifiers else value


def integer_value(name, modifiers, operands):
    """It is computed in 128 bits, where nothing overflows. Returns it and its type."""
    kind = modifiers[-1]
    size = width(kind)
    a, b, *_ = [f"(__int128){read(operand, kind)}" for operand in operands] + [None]
    if name in ("mul", "mad"):
        kind = f"{kind[0]}{2 * size}" if modifiers[0] == "wide" else kind
        product = f"(__int128)((unsigned __int128){a} * {b}) >> {size if modifiers[0] == 'hi' else 0}"
        return f"({product}) + {read(operands[2], kind)}" if name == "mad" else product, kind
    if name in ("div", "rem"):
        return f"{b} ? {a} {INFIX[name]} {b} : -1", kind
    if name in INFIX:
        return f"{a} {INFIX[name]} {b}", kind
    if name in ("shl", "shr"):
        amount = read(operands[1], "u32")
        return f"{a} {'<<' if name == 'shl' else '>>'} ({amount} < {size} ? {amount} : {size})", kind
    if name in ("bfi", "bfe", "prmt", "shf"):
        return f"{'_'.join([name, *modifiers])}({', '.join(map(bits, operands))})", kind
    values = {"neg": f"-{a}", "abs": f"{a} < 0 ? -{a} : {a}", "not": f"!{a}" if kind == "pred" else f"~{a}"}
    return (values | {"min": f"{a} < {b} ? {a} : {b}", "max": f"{a} > {b} ? {a} : {b}"})[name], kind


def words(operand):
    return f"(uint32_t[]){{{', '.join(map(bits, members(operand)))}}}"


def by_a_warp(name, modifiers, operands):
    """ldmatrix and mma, each of which gives a thread four words."""
    if name == "ldmatrix":
        assert [each for each in modifiers[2:] if each != "trans"] == ["m8n8", "x4", "shared", "b16"]
        function = "tn_load_transposed_matrices" if "trans" in modifiers else "tn_load_matrices"
        start, call = "(uint32_t[4]){0}", f"{function}(four, {address(operands[1], 'shared', 16)})"
    else:
        assert modifiers[3:5] == ["row", "col"]
        start, call = (
            words(operands[3]),
            f"tn_mma_{MMA_FORMATS[modifiers[6]]}((void *)four, {words(operands[1])}, {words(operands[2])})",
        )
    results = " ".join(f"{bits(register)} = four[{i}];" for i, register in enumerate(members(operands[0])))
    return f"{{ uint32_t *four = {start}; {call}; {results} }}"


def copy_async(modifiers, operands):
    if modifiers[1] == "commit_group":
        return "double_commit();"
    if modifiers[1] == "wait_group":
        return f"double_wait({operands[0]});"
    to, source, size = operands
    return f"double_copy_async({address(to, 'shared', size)}, {address(source, 'global', size)}, {size});"


def instruction(opcode, operands):
    name, *modifiers = opcode.split(".")
    kind = modifiers[-1] if modifiers else None
    match name:
        case "ret":
            return "return;"
        case "bra":
            return f"goto {operands[0]};"
        case "bar":
            return "__syncthreads();"
        case "ld" | "st":
            return access(name, modifiers, operands)
        case "mov" | "cvta":
            return move(kind, *operands)
        case "cvt":
            return convert(modifiers, *operands)
        case "setp":
            return write(operands[0], "pred", compare(modifiers[0], kind, *operands[1:]))
        case "selp":
            return f"{bits(operands[0])} = {bits(operands[3])} ? {bits(operands[1])} : {bits(operands[2])};"
        case "shfl":
            assert modifiers == ["sync", "bfly", "b32"]
            return write(
                operands[0].partition("|")[0], "f32", f"tn_shuffle({read(operands[1], 'f32')}, {bits(operands[2])})"
            )
        case "atom":
            assert modifiers == ["global", "cas", "b32"]
            return f"atomicCAS({address(operands[1], 'global', 4)}, {bits(operands[2])}, {bits(operands[3])});"
        case "ldmatrix" | "mma":
            return by_a_warp(name, modifiers, operands)
        case "cp":
            return copy_async(modifiers, operands)
    if kind == "f32" or (kind == "f64" and name in INFIX):
        return write(operands[0], kind, float_value(name, modifiers, [read(operand, kind) for operand in operands[1:]]))
    assert kind[0] != "f", opcode
    value, kind = integer_value(name, modifiers, operands[1:])
    return write(operands[0], kind, value)


def statement(text):
    if text.startswith(".pragma"):
        return ""
    if array := re.fullmatch(r"\.(local|global) \.align \d+ \.b8\s+(\w+)\[(\d+)\](.*)", text):
        storage, name = "static " * (array[1] == "global"), array[2]
        elements = f"{storage}_Alignas(16) uint8_t {name}_bytes[{array[3]}]{array[4]};"
        return f"{elements} {storage}uint64_t {name} = (uintptr_t){name}_bytes;"
    if numbered := re.fullmatch(r"\.reg\s+\.\w+\s+%(\w+)<(\d+)>", text):
        return f"uint64_t {', '.join(f'{numbered[1]}{i}' for i in range(int(numbered[2])))};"
    if named := re.fullmatch(r"\.reg\s+\.\w+\s+(.*)", text):
        return f"uint64_t {named[1].replace('%', '')};"
    negated, guard, opcode, rest = re.fullmatch(r"(?:@(!?)%?(\w+)\s+)?([a-z][\w.]*)\s*(.*)", text, re.DOTALL).groups()
    translated = instruction(opcode, re.findall(r"\{[^}]*\}|[^\s,]+", rest))
    return f"if ({negated}{guard}) {{ {translated} }}" if guard else translated


def translate(module):
    """A C function for each kernel, after the tables of the math library."""
    lines = [statement(text) for text in re.findall(r"^(\.global .* = .*);", module, re.MULTILINE)]
    for entry in re.sub(r"//.*", "", module).replace("$L", "L").split(".visible .entry ")[1:]:
        head, _, body = entry.partition("{")
        parameters = ", ".join(f"uint64_t {name}" for name in re.findall(r"\.param \.u64 (\w+)", head))
        lines.append(f"void {head.partition('(')[0]}({parameters}) {{")
        for brace, label, text in re.findall(r"\s*(?:([{}])|(\w+:)|([^;]+);)", body.rstrip()):
            lines.append(brace or (f"{label};" if label else statement(text)))
    return "\n".join(lines)
