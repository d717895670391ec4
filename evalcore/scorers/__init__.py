"""The scorers of published shared tasks, and the tables that papers print."""
