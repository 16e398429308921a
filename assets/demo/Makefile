VPATH = src tests
CPPFLAGS = -Isrc

build/check: $(addprefix build/, lexer.o parser.o sheet.o functions.o check.o)
	$(CXX) $^ $(LDFLAGS) -o $@

build/%.o: %.c lexer.h | build
	$(CC) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

build/%.o: %.cpp lexer.h sheet.h | build
	$(CXX) $(CPPFLAGS) $(CFLAGS) -std=c++14 -c $< -o $@

build:
	mkdir $@
