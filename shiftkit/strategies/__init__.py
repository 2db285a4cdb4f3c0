"""The plugin contracts, the registry, and the specs by which users name strategies."""
