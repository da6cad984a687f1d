"""From the store to what users read: tables, provenance and exported data sets."""
