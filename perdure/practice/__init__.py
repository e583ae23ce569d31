"""The bundled practice agent."""
