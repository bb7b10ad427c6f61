"""Reads text or bitcode into entities that hold nothing of their first target.

llvmlite cannot edit instructions, so the work is done on LLVM's own print of the module, which
has one form whatever wrote the input.
"""

import re
from dataclasses import dataclass, field

import llvmlite.binding as llvm

from kgbuild.codegen import llvm_tools
from kgbuild.frontend.llvm.host_idioms import without_host_idioms

GLOBAL = re.compile(r'@(?:"[^"]*"|[-\w$.]+)')
_BITCODE_MAGICS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_STRING_OR_COMMENT = re.compile(r'"[^"]*"|;.*')
_METADATA = re.compile(
    r"^\s+(#dbg_|(tail )?call void @llvm\.experimental\.noalias\.scope\.decl).*\n"
    r"|,? ![a-zA-Z][\w.]* !\d+| #\d+",
    re.MULTILINE,
)
_LINKING = re.compile(
    r"(?<= )(private|internal|available_externally|(linkonce|weak)(_odr)?|common|extern_weak"
    r"|dso_local|hidden|protected|dll(im|ex)port|(local_)?unnamed_addr|externally_initialized"
    r"|(fast|cold|tail|swift|swifttail|preserve_[a-z]+|x86_\w+|win64)cc|cc\d+|notail|musttail"
    r"|(ptx|spir)_(kernel|device|func)) "
)
_PLACEMENT = re.compile(r', (section "[^"]*"|comdat(\([^)]*\))?|code_model "\w+"|no_sanitize\w+)')


class Rejected(Exception):
    """The input cannot become kernels. `symbol` is the function at fault, if there is one."""

    def __init__(self, reason: str, symbol: str = "", line: int = 0) -> None:
        super().__init__(reason, symbol, line)
        self.reason, self.symbol, self.line = reason, symbol, line


@dataclass(frozen=True)
class Function:
    token: str  # as instructions spell it
    result: str
    parameters: tuple[str, ...]  # types; "..." last if it takes more
    head: str  # from the result to the parameters' closing bracket
    body: str  # empty for a declaration

    @property
    def text(self) -> str:
        return self.body


@dataclass(frozen=True)
class Variable:
    token: str
    text: str  # what follows the equals sign

    @property
    def is_constant(self) -> bool:
        return bool(re.match(r"(addrspace\(\d+\) )?constant ", self.text))


@dataclass
class Module:
    types: list[str] = field(default_factory=list)
    entities: dict[str, Function | Variable] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)  # no entity's text uses one


def symbol_of(token: str) -> str:
    spelt = token[1:].strip('"').encode()
    symbol = re.sub(rb"\\([0-9A-F]{2})", lambda m: bytes([int(m[1], 16)]), spelt)
    return symbol.decode(errors="replace").removeprefix("\1")


def _plain(found: re.Match[str]) -> str:
    """Drops a comment, and spells a string so that nothing in it looks like syntax."""
    if found[0].startswith(";"):
        return ""
    text = found[0].replace("\\\\", "\\5C")
    return re.sub(r'[^\w"\\]', lambda m: f"\\{ord(m[0]):02X}", text)


def _parse(data: bytes) -> llvm_tools.Module:
    context = llvm.create_context()
    try:
        if data.startswith(_BITCODE_MAGICS):
            module = llvm.parse_bitcode(data, context)
        elif b"\0" in data:
            raise Rejected("it is neither LLVM's text nor its bitcode")
        else:
            module = llvm.parse_assembly(data.decode(errors="replace"), context)
        module.verify()
    except RuntimeError as error:
        found = re.search(r":(\d+):\d+: error: (.*)", str(error))
        problem = (
            found[2] if found else str(error).strip().removeprefix("LLVM bitcode parsing error")
        )
        version = llvm.llvm_version_info[0]
        reason = f"LLVM {version} cannot read it: {problem.strip().splitlines()[0]}"
        raise Rejected(reason, line=int(found[1]) if found else 0) from None
    if re.search(r"^E|(^|-)p0?:(?!64)", module.data_layout) or re.match(
        r"i\d86|arm(?!64)|\w+32-|nvptx-", module.triple
    ):
        raise Rejected(f"it is for {module.triple}, not for a 64-bit little-endian machine")
    return module


def _for_devices(module: llvm_tools.Module) -> llvm_tools.Module:
    """Nothing throws on a GPU, so handlers and what only they call are dead."""
    text = re.sub(r"(?m)^(attributes #\d+ =) .*", r"\1 { nounwind }", str(module))
    text = without_host_idioms(_STRING_OR_COMMENT.sub(_plain, text))
    module = llvm.parse_assembly(text, llvm.create_context())
    passes = llvm.create_new_module_pass_manager()
    passes.add_lower_invoke_pass()
    passes.add_simplify_cfg_pass()
    machine = llvm_tools.machine_for(llvm.get_process_triple())
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module


def _function(text: str, type: "llvm.TypeRef") -> Function:
    header, _, body = text.partition("\n")
    name = GLOBAL.search(header)
    assert name
    depth, end = 0, name.end()
    while depth or end == name.end():
        depth += {"(": 1, ")": -1}.get(header[end], 0)
        end += 1
    result, *parameters = (_STRING_OR_COMMENT.sub(_plain, str(each)) for each in type.elements)
    parameters += ["..."] * type.is_function_vararg
    return Function(name[0], result, tuple(parameters), header[:end].partition(" ")[2], body)


def read_module(data: bytes) -> Module:
    parsed = _for_devices(_parse(data))
    text = _METADATA.sub("", _STRING_OR_COMMENT.sub(_plain, str(parsed)))
    text = _PLACEMENT.sub("", _LINKING.sub("", text))
    aliases = dict(re.findall(rf"(?m)^({GLOBAL.pattern}) = alias .* ({GLOBAL.pattern})$", text))
    for _ in aliases:
        aliases = {name: aliases.get(target, target) for name, target in aliases.items()}
    variables = re.findall(rf"(?m)^({GLOBAL.pattern}) = (.*)", text)
    functions = re.findall(r"(?m)^(declare .*|define .*\n(?:(?!\}$).*\n)*)", text)

    def resolved(text: str) -> str:
        return GLOBAL.sub(lambda found: aliases.get(found[0], found[0]), text)

    entities: list[Function | Variable] = [
        *(Variable(token, resolved(rest)) for token, rest in variables if token not in aliases),
        *(
            _function(resolved(each), function.global_value_type)
            for each, function in zip(functions, parsed.functions, strict=True)
        ),
    ]
    types = re.findall(r"(?m)^%\S+ = type .*", text)
    return Module(types, {each.token: each for each in entities}, aliases)
