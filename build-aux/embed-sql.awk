# Turns .sql files into a C table of statements.  "-- name: x" starts one.  A file in a folder
# named for a store serves that store alone.
function end_statement() {
	if (open)
		print "\t},"
	open = 0
}

BEGIN {
	print "#include \"supervisord/store/backend.h\""
	print "const struct sql_source sql_sources[] = {"
}

FNR == 1 {
	end_statement()
	store = "NULL"
	if (match(FILENAME, /\/(sqlite|postgres)\/[^\/]*$/)) {
		split(substr(FILENAME, RSTART + 1), part, "/")
		store = "\"" part[1] "\""
	}
}

/^-- name: / {
	end_statement()
	print "\t{ " store ", \"" $3 "\", \"\""
	open = 1
}

open && !/^[ \t]*(--|$)/ {
	line = ""
	for (i = 1; i <= length($0); i++) {
		c = substr($0, i, 1)
		line = line (c ~ /["\\?]/ ? "\\" : "") c
	}
	print "\t\t\"" line "\\n\""
}

END {
	end_statement()
	print "\t{ 0 },\n};"
}
