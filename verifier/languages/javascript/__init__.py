"""JavaScript and TypeScript: npm, pnpm and yarn, and their test runners."""
