"""What learners' code may reach, and how much it may use."""
