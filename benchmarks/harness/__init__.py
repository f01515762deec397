"""Run the product as users do, against servers on loopback."""
