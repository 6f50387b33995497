"""Tests that the fork can stand in for stock.  "./fork test --full drop-in" runs them."""
