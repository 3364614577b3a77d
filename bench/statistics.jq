def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
def places($n): . * pow(10; $n) | round / pow(10; $n);
def three_digits: if . == 0 then . else places([2 - (log10 | floor), 0] | max) end;

# These take an array of rounds, each an array of figures.
def column($i): map(.[$i]);
def exact_ratio($i; $j): map(.[$i] / .[$j]) | median;
def ratio($i; $j): exact_ratio($i; $j) | places(2);
