"""The joins as read-only tools for agents, over the Model Context Protocol."""
