"""What roadside sensors say of the traffic, and which of them to distrust."""
