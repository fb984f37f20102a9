"""The local project: a server for the Foundry evaluation routes, on SQLite and a blob folder."""
