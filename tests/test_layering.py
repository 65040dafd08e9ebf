"""The stages import one way, and each library stays in its own stage."""

import ast
from pathlib import Path

import thrindex

PACKAGE = Path(thrindex.__file__).parent
ORDER = """version diagnostics limits optional children storage numerics ir evaluate syntax data check
passes targets interpreter codegen artifact plot runtime model compiler activity retarget convert api
evaluation conformance training torch sweeping highlighting editor cli"""
HOMES = {
    "lark": "syntax",
    "llvmlite": "codegen",
    "matplotlib": "plot",
    "pygments": "highlighting",
    "pygls": "editor",
    "lsprotocol": "editor",
    "rich": "cli",
}
BACK_ENDS, FRONT_END = (
    {"interpreter", "codegen", "artifact", "runtime", "model"},
    {"syntax", "check", "passes"},
)


def nodes(node, for_types_too):
    yield node
    if for_types_too or not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from nodes(child, for_types_too)


def imports(for_types_too=True):
    """Each stage, and a module or name that it imports."""
    for path in PACKAGE.rglob("*.py"):
        stage = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in nodes(ast.parse(path.read_text(encoding="utf-8")), for_types_too):
            if isinstance(node, ast.Import | ast.ImportFrom) and not stage.startswith("__"):
                assert not getattr(node, "level", 0), f"{path} has a relative import, which hides its stage"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((stage, (prefix + alias.name).split(".")) for alias in node.names)


def test_stages_import_only_earlier_ones():
    order = ORDER.split()
    links = {(stage, module[1]) for stage, module in imports() if module[0] == "thrindex"}
    assert {(stage, used) for stage, used in links if order.index(used) > order.index(stage)} == set()
    assert {(stage, used) for stage, used in links if stage in BACK_ENDS and used in FRONT_END} == set()


def test_each_library_has_one_home():
    used = {(module[0], stage) for stage, module in imports(for_types_too=False) if module[0] in HOMES}
    assert used == set(HOMES.items())


def test_no_private_name_is_imported():
    names = {".".join(module) for _, module in imports() if module[0] == "thrindex"}
    assert {name for name in names if "._" in name and not name.endswith("__")} == set()
