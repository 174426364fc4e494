"""Files read as kubectl reads them: bytes, then documents that know their lines, then manifests."""
