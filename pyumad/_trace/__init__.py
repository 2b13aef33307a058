"""Making sense of captured packets: transactions, RMPP transfers, and what is wrong with them."""

from pyumad._trace._files import CaptureFile
from pyumad._trace._json import json_text
from pyumad._trace._ladder import ladder
from pyumad._trace._transactions import Step, Transaction, follow, transactions

__all__ = ["CaptureFile", "Step", "Transaction", "follow", "json_text", "ladder", "transactions"]
