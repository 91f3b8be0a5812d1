"""The recipe of the network that tells the fault of a clause."""
