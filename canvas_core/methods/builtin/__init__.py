"""One method in each file, as a function of the file's name. An underscore there is a hyphen for users."""
