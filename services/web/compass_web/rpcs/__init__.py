"""The API over HTTP, by the Connect protocol, and its OpenAPI document."""
