from slurmc.rules.rule import Rule

RULES: tuple[Rule, ...] = ()
