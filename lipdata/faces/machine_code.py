"""A numba kernel as machine code that later processes load without numba.

Importing numba and reading its own cache would cost each worker half a second and 100 MB.
"""

import ctypes
from importlib.resources import files
from pkgutil import resolve_name
from typing import Any

import llvmlite
from llvmlite import binding as llvm

from lipdata.disk.cached_bytes import cached_bytes

_ENTRY = "lipdata_kernel"


class MachineCode:
    def __init__(self, function: str, parameters: list[Any], constants: str) -> None:
        """`function` is `module:name`. It may neither allocate nor raise, and returns nothing.

        `parameters` are ctypes types. `constants` describes what it takes from other modules.
        """
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        prototype = ctypes.CFUNCTYPE(None, *parameters)
        package, _, module = function.partition(":")[0].rpartition(".")
        source = files(package).joinpath(f"{module}.py").read_text("utf-8")
        depends_on = [source, constants, llvmlite.__version__, llvm.get_process_triple(), *_cpu()]
        code = cached_bytes(module, "\n".join(depends_on), lambda: _compile(function, parameters))
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.run = prototype(self._engine.get_function_address(_ENTRY))


def _compile(function: str, parameters: list[Any]) -> bytes:
    import numba
    from numba.core.typing.ctypes_utils import from_ctypes

    signature = numba.void(*map(from_ctypes, parameters))
    compiled = numba.cfunc(signature, error_model="numpy")(resolve_name(function))
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = _ENTRY
    # With the rest made private, LLVM drops numba's error reporting, which no path reaches.
    for part in module.functions:
        if not part.is_declaration and part.name != _ENTRY:
            part.linkage = "internal"
    machine = _target_machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
    builder.getModulePassManager().run(module, builder)
    needed = [f.name for f in module.functions if f.is_declaration and "llvm." not in f.name]
    if needed:
        raise ImportError(f"{function} needs numba at run time, for {', '.join(needed)}")
    return bytes(machine.emit_object(module))


def _cpu() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _target_machine() -> llvm.TargetMachine:
    """Code that is loaded into a running process needs these settings, as numba's own does."""
    target = llvm.Target.from_triple(llvm.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(*_cpu(), 3, relocation, "jitdefault", jit=True)
