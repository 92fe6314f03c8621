"""Everything that a plugin may ask. Each is `function(store, **args)` in this package, imported on first use."""

OPERATIONS = {
    "hello": "guard:hello",
    "guard_edit": "guard:guard_edit",
    "shell_before": "guard:shell_before",
    "shell_after": "guard:shell_after",
    "shell_abandon": "guard:shell_abandon",
    "idle": "context:idle",
    "scoped_rules": "context:scoped_rules",
    "compacting": "context:compacting",
    "consent_ask": "consent:ask",
    "consent_answer": "consent:answer",
}
