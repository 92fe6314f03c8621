"""Where the plugin, commands, subagent and skill that ship with this package are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent

# A wheel holds them under assets/; an editable install reads them where they are kept, at the top of the checkout.
SHIPPED = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parents[1]
