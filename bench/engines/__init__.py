"""The engines that Python drives. Each runs in a process of its own, and imports only its own library."""
