"""Import-linter holds the layers. Its own test for circles also refuses a package that imports its parent's modules."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    """An import inside a function, or only for types, counts too."""
    graph = grimp.build_graph("review_memory", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    order = list(TopologicalSorter(imports).static_order())  # Its error names the circle.

    assert order.index("review_memory.forges.api") < order.index("review_memory.forges.forge")
