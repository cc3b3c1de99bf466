"""Stage 3: settings and toolchain become steps. Nothing here touches the machine."""
