"""What the compiled loops are built from: their decorators, and short vectors."""
