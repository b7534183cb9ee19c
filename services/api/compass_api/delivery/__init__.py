"""DeliveryService: streams, long polls, acks and turns."""
