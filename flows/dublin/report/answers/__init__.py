"""What an analyst is told: bottlenecks, episodes, equipment, punctuality and what was left out."""
