module paidhook

go 1.27
