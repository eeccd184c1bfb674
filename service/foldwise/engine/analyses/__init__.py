"""The parts of an evaluation. Each asks for rounds of tasks, and adds what it learns to the result."""
