"""What vehicles say of the traffic and of the service, and which of them to distrust."""
