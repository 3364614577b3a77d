# The rows of race.sh, from an array of rounds. A turn that failed is null.
include "statistics";

def spread:
	if all then (median | three_digits), "(\(min | three_digits)-\(max | three_digits))"
	else "FAILED" end;

def ratio_to_first($i; $direction):
	select($i > 0 and all(column(0, $i)[]; . > 0)) |
	if $direction == "first/this" then exact_ratio(0; $i)
	elif $direction == "this/first" then exact_ratio($i; 0)
	else empty end;

def verdict($entrant):
	def word: if . then "met" else "MISSED" end;
	if $entrant.least then "at least \($entrant.least): \(. >= $entrant.least | word)"
	elif $entrant.most then "at most \($entrant.most): \(. <= $entrant.most | word)"
	else empty end;

def rows($entrants; $direction):
	range($entrants | length) as $i |
	[$entrants[$i].name, (column($i) | spread),
	 (ratio_to_first($i; $direction) | three_digits, verdict($entrants[$i]))];
