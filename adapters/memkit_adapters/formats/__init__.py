"""One module for each wire format. `from_wire` gives messages to store, and `to_wire` messages to send.

None of them needs an SDK.
"""
