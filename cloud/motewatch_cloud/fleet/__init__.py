"""What each site's agents are doing, and what they have been asked to do."""
