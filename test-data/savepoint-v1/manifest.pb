º

everything¸√Á ≠4"Å
eventssource Ä(û:g
	positions:	splitnextposition		watermark80B
000000.arrow≤ !-Ÿ8∞"¢
usersprocess Ä(û2:Œ
latestö
stringboolean
number	int32
uint32int	int64
uint64decimal (	date	
bytesenum2"on"2"off"optional8nullable@
8@nullishtuplesetrecordmap		mapByDateVK kind2"circle"sizekind2"label"sizeJkindunionjson0B#
000001.arrowÇB ¡-¿%åZ2ÆË:A
times0:Ä›€B'
000002.arrowÍ
 e-ı'Ù°2ÆË:†:8
visits"0B"
000003.arrowÍ 8-d¶%2ÆË:6
_timers	0B#
000004.arrowÇ
 §-à£l2ÆË/.R