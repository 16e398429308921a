//! Test frameworks and CMake. All of it needs more than GCC, and is left to `make test-tools`.

use crate::{fixture::*, terminal::Terminal};

/// Builds `tests` with the fixture's source, which the test named `negative` must be alone in running line 3 of.
fn check(tests: &str, libraries: &str, expected: &[&str]) -> Project {
    let project = Project::without_results();
    project.write("tests/all.cpp", format!("#include <cstdlib>\nextern \"C\" int price(int);\n{tests}"));
    project.build(&format!("gcc $C -c src/price.c; g++ $C tests/all.cpp price.o {libraries} $L -o all"));
    assert_eq!(
        project.shell("GTEST_FILTER=none BOOST_TEST_RUN_FILTERS=none whodunit run --retries 0 all").status.code(),
        Some(1)
    );
    let run = project.collected();
    assert_eq!(verdicts(&run), expected);
    for test in &run.tests {
        assert_eq!(lines_run(&run, &test.id(), "src/price.c").contains(&3), test.name == "negative", "{}", test.id());
        if test.name == "crashes" {
            assert_has(&test.output, "SIGSEGV");
            assert!(lines_run(&run, &test.id(), "src/price.c").contains(&9));
        }
    }
    project
}

#[test]
#[ignore = "needs GoogleTest"]
fn googletest() {
    let tests = r#"#include <gtest/gtest.h>
        TEST(Shop, negative) { EXPECT_EQ(price(-1), 0); }
        TEST(Shop, crashes) { *(volatile int *)0 = price(200); }
        TEST(Shop, leaves) { exit(0); }
        TEST(Shop, skips) { GTEST_SKIP(); }
        TEST(Shop, DISABLED_off) { FAIL(); }
        TEST(Shop, dies) { EXPECT_DEATH({ price(200); abort(); }, ""); }
        struct Sizes : testing::TestWithParam<int> {};
        TEST_P(Sizes, doubles) { EXPECT_EQ(price(GetParam()), 2 * GetParam()); }
        INSTANTIATE_TEST_SUITE_P(Small, Sizes, testing::Values(1, 2));"#;
    let expected = [
        "Shop.DISABLED_off Skipped",
        "Shop.crashes Failed",
        "Shop.dies Passed",
        "Shop.leaves Failed",
        "Shop.negative Failed",
        "Shop.skips Skipped",
        "Small/Sizes.doubles/0 Passed",
        "Small/Sizes.doubles/1 Passed",
    ];
    let project = check(tests, "-lgtest_main -lgtest -pthread", &expected);
    assert!(lines_run(&project.collected(), "Shop.dies", "src/price.c").contains(&9), "a death test's child counts");
    assert_has(project.refusal("run all -- --gtest_filter=Shop.nothing"), "ran no test");
    assert_has(project.refusal("run all -- --gtest_filter=No*"), "ran no test");
}

const CASES: &str = r#"
    TEST_CASE("negative") { CHECK(price(-1) == 0); }
    TEST_CASE("crashes") { *(volatile int *)0 = price(200); }
    TEST_CASE("leaves") { exit(0); }
    TEST_CASE("a, b [c] \\ *") { CHECK(price(1) == 2); }
    TEST_CASE("a, b [c] \\ * more") { CHECK(price(1) == 3); }"#;
const VERDICTS: [&str; 5] = [
    r"all.a, b [c] \ * Passed",
    r"all.a, b [c] \ * more Failed",
    "all.crashes Failed",
    "all.leaves Failed",
    "all.negative Failed",
];

#[test]
#[ignore = "needs Catch2 v2"]
fn catch2() {
    check(&format!("#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>{CASES}"), "", &VERDICTS);
}

#[test]
#[ignore = "needs Catch2 v3, installed under $CATCH2_V3"]
fn catch2_v3() {
    let prefix = std::env::var("CATCH2_V3").expect("CATCH2_V3 names where Catch2 v3 is installed");
    let tests = format!("#include <catch2/catch_test_macros.hpp>{CASES}\nTEST_CASE(\"skips\") {{ SKIP(); }}");
    let libraries = format!("-isystem {prefix}/include -L{prefix}/lib -Wl,-rpath,{prefix}/lib -lCatch2Main -lCatch2");
    check(&tests, &libraries, &[&VERDICTS[..], &["all.skips Skipped"]].concat());
}

#[test]
#[ignore = "needs doctest"]
fn doctest() {
    let skipped = "TEST_CASE(\"off\" * doctest::skip()) { FAIL(\"\"); }";
    check(
        &format!("#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>\n{skipped}{CASES}"),
        "",
        &VERDICTS,
    );
}

#[test]
#[ignore = "needs Boost.Test"]
fn boost() {
    let tests = r#"#define BOOST_TEST_MODULE shop
        #define BOOST_TEST_DYN_LINK
        #include <boost/test/unit_test.hpp>
        BOOST_AUTO_TEST_CASE(crashes) { *(volatile int *)0 = price(200); }
        BOOST_AUTO_TEST_SUITE(outer) BOOST_AUTO_TEST_SUITE(inner)
        BOOST_AUTO_TEST_CASE(negative, *boost::unit_test::description("below: zero")) { BOOST_CHECK(price(-1) == 0); }
        BOOST_AUTO_TEST_SUITE_END()
        BOOST_AUTO_TEST_CASE(leaves) { exit(0); }
        BOOST_AUTO_TEST_CASE(off, *boost::unit_test::disabled()) { BOOST_FAIL(""); }
        BOOST_AUTO_TEST_CASE(small) { BOOST_CHECK(price(1) == 2); }
        BOOST_AUTO_TEST_SUITE_END()"#;
    let expected = [
        "all.crashes Failed",
        "outer.leaves Failed",
        "outer.off Skipped",
        "outer.small Passed",
        "outer/inner.negative Failed",
    ];
    check(tests, "-lboost_unit_test_framework", &expected);
}

fn cmake_project(tests: &str) -> Project {
    let project = Project::without_results();
    project.write("tests/check.c", "#include <stdlib.h>\nint price(int);\nint main(int n, char **word) { return price(atoi(word[n - 1])) != 0; }\n");
    let head = r#"cmake_minimum_required(VERSION 3.22)
        project(shop C)
        set(CMAKE_C_FLAGS "-O3 -Werror")
        enable_testing()
        add_library(price SHARED src/price.c)
        add_executable(check tests/check.c)
        target_link_libraries(check price)
        function(shell name script)
          add_test(NAME ${name} COMMAND sh -c "'$<TARGET_FILE:check>' 0 && ${script}")
          set_tests_properties(${name} PROPERTIES LABELS shell ${ARGN})
        endfunction()
        add_test(NAME zero COMMAND check 0)
        add_test(NAME negative COMMAND check -1)
    "#;
    project.write("CMakeLists.txt", head.to_owned() + tests);
    project
}

#[test]
#[ignore = "needs CMake"]
fn ctests_properties_are_honoured() {
    let project = cmake_project(
        r#"shell(a_user "test -f data" FIXTURES_REQUIRED data)
        shell(a_cleanup "rm data" FIXTURES_CLEANUP data)
        shell(a_setup "sleep 0.2 && touch data" FIXTURES_SETUP data)
        shell(broken_setup "false" FIXTURES_SETUP broken)
        shell(broken_user "true" FIXTURES_REQUIRED broken)
        shell(depends "test -f first" DEPENDS depends_on)
        shell(depends_on "sleep 0.2 && touch first")
        shell(disabled "false" DISABLED ON)
        shell(environment "test $A = 1:2 -a -f price.c" ENVIRONMENT A=1 ENVIRONMENT_MODIFICATION A=path_list_append:2 WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/src)
        shell(fail_regex "echo oops" FAIL_REGULAR_EXPRESSION "o+ps")
        shell(lock_1 "mkdir lock && sleep 0.2 && rmdir lock" RESOURCE_LOCK lock)
        shell(lock_2 "mkdir lock && sleep 0.2 && rmdir lock" RESOURCE_LOCK lock)
        shell(lock_serial "mkdir lock && sleep 0.2 && rmdir lock" RUN_SERIAL ON)
        shell(pass_regex "echo good && false" PASS_REGULAR_EXPRESSION good)
        shell(skip_code "exit 9" SKIP_RETURN_CODE 9)
        shell(timeout "sleep 30" TIMEOUT 1)
        shell(will_fail "false" WILL_FAIL ON)
        shell(will_fail_signal "kill -SEGV $$" WILL_FAIL ON)"#,
    );
    assert_has(
        project.refusal("run --cmake . -j 4 --retries 0"),
        "broken_user did not run: its fixture was not set up",
    );
    let run = project.collected();
    let (passed, others): (Vec<_>, Vec<_>) =
        verdicts(&run).into_iter().partition(|verdict| verdict.ends_with("Passed"));
    let expected = "broken_setup Failed, broken_user Skipped, disabled Skipped, fail_regex Failed, negative Failed, \
                    skip_code Skipped, timeout Failed, will_fail_signal Failed";
    assert_eq!((others.join(", "), passed.len()), (expected.into(), 12));
    assert_eq!(lines_run(&run, "negative", "src/price.c"), NEGATIVE.lines, "the project's -O3 is overruled");
    assert_eq!(
        project.git(&["status", "--short"]),
        "?? .state/\n?? CMakeLists.txt\n?? src/\n?? test-results/\n?? tests/\n"
    );

    let tree = std::fs::read_dir(project.path(".whodunit"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .find(|path| path.is_dir());
    project.text(&format!(
        "run --ctest {} --filter a_user",
        tree.unwrap().strip_prefix(project.root()).unwrap().display()
    ));
    assert_eq!(verdicts(&project.collected()), ["a_cleanup Passed", "a_setup Passed", "a_user Passed"]);
}

#[test]
#[ignore = "needs CMake"]
fn the_tui_offers_to_test_a_cmake_project() {
    let project = cmake_project("");
    Terminal::start(&project, &[]).until("Press r to build").keys("r").until("src/price.c:1  clamp").quit();
}
