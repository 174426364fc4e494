"""One file a command. The API client, the server and the editor are imported only where needed."""
