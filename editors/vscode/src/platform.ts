/** This machine, as VS Code names a target platform: `linux-x64`, `darwin-arm64` and so on. */
export const platform = `${process.platform}-${process.arch}`;

/** Where a package holds its server. A package that was made for another platform has nothing there. */
export const serverFolder = `servers/${platform}`;
