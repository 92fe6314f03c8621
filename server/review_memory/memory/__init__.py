"""What spans every feature: status, show, report, forget, rate, and sharing with a team."""
