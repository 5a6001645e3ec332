"""From a picture file to pixels, from pixels to ink, and from ink to a centred digit."""
