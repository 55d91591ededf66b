"""A numerical check of each numbered statement in the book.

A check is evidence and no proof: it can refute a statement, and it can fail to.
"""

from stablesysid.claims._claim import Claim, ClaimResult
from stablesysid.claims._evidence import Evidence
from stablesysid.claims._registry import find_claims, run_claims

__all__ = ["Claim", "ClaimResult", "Evidence", "find_claims", "run_claims"]
