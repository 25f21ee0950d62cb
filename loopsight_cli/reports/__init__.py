"""Reports for the terminal. Text from traces is never read as markup."""
