//! The member's side of berth: inventory, apply and report.
