"""How far an estimate or a difference can be trusted."""
