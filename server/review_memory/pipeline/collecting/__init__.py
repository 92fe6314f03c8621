"""The parts of collect: each kind of source, the one door into the inbox, and the export that a teammate collects."""
