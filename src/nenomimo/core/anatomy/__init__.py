"""What is known of a head: whether a scan shows one, and where its brain is."""
