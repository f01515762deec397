"""Run the stages on a store. The commands, the API and the recipe all come through here."""
