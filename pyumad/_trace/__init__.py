"""Making sense of captured packets: transactions, RMPP transfers, and what is wrong with them."""

from pyumad._trace._files import CaptureFile
from pyumad._trace._json import to_json
from pyumad._trace._ladder import ladder
from pyumad._trace._transactions import Step, Transaction, steps, transactions

__all__ = ["CaptureFile", "Step", "Transaction", "ladder", "steps", "to_json", "transactions"]
