"""What every layer uses: files, locations, diagnostics, fingerprints and stamps."""
