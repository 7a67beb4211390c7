"""Run modules. An import binds a name at once, and runs its module only when that name is used."""

from __future__ import annotations

import os

from dslint.analysis.core.choices import present
from dslint.analysis.core.frames import Frame
from dslint.analysis.core.values import (
    FROM_UNSEEN,
    MISSING,
    Const,
    External,
    Lazy,
    Module,
    Text,
    Unknown,
    Value,
    left_out,
)
from dslint.analysis.language.conditions import MainOnly
from dslint.analysis.language.part import Part
from dslint.diagnostic import Location
from dslint.index.resolver import AddedFolders, Found
from dslint.syntax import ir

_MAX_STARRED_MODULES = 60


class Imports(Part):
    def prepare(self) -> None:
        self._modules: dict[Found, Module] = {}
        self.imported: set[str] = set()
        self.added_folders: AddedFolders = (), ()
        self.cell: int | None = None
        """The cell that is running, where the entry point is a notebook."""
        self._child_only: set[Module] = set()
        """The modules that an `import` in a child process was the first to find."""

    @property
    def is_child_only(self) -> bool:
        """Whether the code being run imports such a module, which the main process may never do."""
        frame = self.vm.frame if self._child_only else None
        while frame and frame.scope is not frame.module:
            frame = frame.caller
        return frame is not None and frame.module in self._child_only

    def run_entry(self) -> Module:
        path = self.vm.path
        if not self.vm.as_script:
            return self.load(path)
        module = Module("__main__", path, None)
        module.is_notebook = module.main_only = path.endswith(".ipynb")
        self.run(module)
        return module

    def load(self, path: str) -> Module:
        """Import a file although no statement does."""
        folder = os.path.dirname(path) if os.path.basename(path) == "__init__.py" else None
        module = self.module(Found(path, folder))
        self.run(module)
        return module

    def run(self, module: Module, statement: Location | None = None) -> None:
        if module.has_run or module.path is None:
            return
        module.has_run = True
        name = MainOnly(module.name) if module.name == "__main__" else Const(module.name)
        file = Text((None, ".py"))
        file.spelling = module.path
        module.slots.update({"__name__": name, "__file__": file})
        frame = Frame(module, module, self.vm.frame, statement)
        with self.vm.earlier(frame, main_only=module.main_only):
            for unit in self.vm.program.units(module.path):
                if module.is_notebook:
                    self.cell = unit.cell.number
                body = self.vm.program.body(unit)
                self.vm.events.on_body(module, body)
                self.vm.statements.run(body)
        if module.is_notebook:
            self.cell = None

    def execute(self, node: ir.Import) -> None:
        importer, main_only = self.vm.frame.module, self.state.main_only
        added = self.added_folders
        in_child = self.vm.child is not None or importer in self._child_only
        if self.vm.program.has_effects_on_import(node):
            self._run_for_effects(node, importer)

        def locate(name: str, wanted: str | None = None) -> Value:
            found = self.module_named(name, importer, node.level, wanted, main_only=main_only, added=added)
            if in_child and isinstance(found, Module) and not found.has_run:
                self._child_only.add(found)
            return found

        def imported() -> Value:
            if node.name is None:
                whole = locate(node.module)
                if isinstance(whole, External):
                    whole.is_module = True
                top, dotted, rest = node.module.partition(".")
                if node.alias or not dotted:
                    return whole
                return (
                    locate(top, rest.partition(".")[0])
                    if isinstance(whole, Module)
                    else self.vm.externals.named(top)
                )
            source = locate(node.module, node.name)
            if isinstance(source, Module):
                found = self.attribute(source, node.name)
                # A folder of the project may only happen to have a library's name.
                known = MISSING if node.level else self.vm.externals.exported(node.module, node.name)
                return known if known is not MISSING and type(found) is Unknown else found
            return self.vm.attributes.get(source, node.name, node.span)

        if node.name == "*":
            importer.stars.append(Lazy(lambda: locate(node.module)))
        else:
            self.vm.names.bind(
                node.alias or node.name or node.module.partition(".")[0], Lazy(imported), node.span
            )

    def module_named(
        self,
        name: str,
        importer: Module,
        level: int = 0,
        wanted: str | None = None,
        *,
        main_only: bool = True,
        added: AddedFolders | None = None,
    ) -> Value:
        program, path = self.vm.program, importer.path or self.vm.path
        if not level and (package := program.packages.owner(path)):
            # Its other imports are read on demand, like the user's.
            is_own = name.partition(".")[0] == package
            found = program.resolver.installed(program.packages.place(package), name) if is_own else None
        else:
            found = program.resolver.resolve(
                name, level, path, self.vm.path, wanted, added or self.added_folders
            )
        if found is None:
            return Unknown(FROM_UNSEEN) if level else self.vm.externals.named(name)
        is_new = found not in self._modules
        module = self.module(found)
        if is_new:
            module.main_only = main_only
        return module

    def module(self, found: Found) -> Module:
        module = self._modules.get(found)
        if module is None:
            name = os.path.basename(found.folder or found.path or "").removesuffix(".py")
            module = self._modules[found] = Module(f"{name}_" if name == "__main__" else name, *found)
        return module

    def _run_for_effects(self, node: ir.Import, importer: Module) -> None:
        parts = [*filter(None, node.module.split(".")), *([node.name] if node.name else [])]
        for length in range(0 if node.level else 1, len(parts) + 1):
            wanted = parts[length] if length < len(parts) else None
            name = ".".join(parts[:length])
            module = self.module_named(name, importer, node.level, wanted, main_only=self.state.main_only)
            if isinstance(module, Module) and module.path in self.vm.program.with_effects:
                self.imported.add(module.path)
                if not module.has_run:
                    module.main_only = self.state.main_only
                    self.run(module, node.span)

    def attribute(self, module: Module, name: str) -> Value:
        value = self._defined(module, name)
        if (
            value is MISSING
            and module.folder
            and (found := self.vm.program.resolver.submodule(module.folder, name))
        ):
            is_new = found not in self._modules
            value = submodule = self.module(found)
            if is_new:
                submodule.main_only = module.main_only
        if value is MISSING:
            value = self.starred(module, name)
        return Unknown(FROM_UNSEEN) if value is MISSING else value

    def _defined(self, module: Module, name: str) -> Value:
        if not module.has_run and (module.path is None or not self.vm.program.may_define(module.path, name)):
            return present(self.state.read(module, name))
        self.run(module)
        return present(self.vm.names.read(module, name))

    def starred(self, module: Module, name: str, searched: set[Module] | None = None) -> Value:
        """What the module's star imports bind to `name`."""
        if not module.stars or name.startswith("_"):
            return MISSING
        searched = searched or {module}
        for star in reversed(module.stars):
            if len(searched) > _MAX_STARRED_MODULES:
                return left_out()
            source = self.vm.names.force(star)
            value = MISSING
            if isinstance(source, Module) and source not in searched:
                searched.add(source)
                value = self._defined(source, name)
                if value is MISSING:
                    value = self.starred(source, name, searched)
            elif isinstance(source, External):
                value = self.vm.externals.exported(source.name, name)
            if value is not MISSING:
                return value
        return MISSING
